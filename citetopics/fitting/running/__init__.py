"""Running a fit: its start, its method, and gathering the result."""
