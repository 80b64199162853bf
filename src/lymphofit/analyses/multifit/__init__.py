"""The fitting of several sources, which `study` and `combine` share."""
