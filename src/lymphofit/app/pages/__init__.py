"""One module for each page, whose `render_page` is a function of the session, and shared parts."""
