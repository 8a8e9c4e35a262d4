"""The topic browser: one page that works offline."""
