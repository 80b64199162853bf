"""Results as figures, pages and files. The library, the command line and the app share them."""
