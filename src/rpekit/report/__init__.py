"""Offline HTML pages. Import a page's own module: some of them load Matplotlib, which is slow to start."""
