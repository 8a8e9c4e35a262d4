"""Which words a text holds, and which of them are counted. `readers/text.py` is the way in."""
