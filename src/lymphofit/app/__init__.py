"""The browser app: pages over the library, with no statistics of their own.

`state` models the user's edits, independently of the browser. Each of the `pages` renders a
`session`, which holds that model, as HTML. `shiny_app` transports the HTML, actions and uploads.
`server` listens, and `origin_check` rejects requests from other sites.
"""
