"""A key-value copy of the views for microsecond look-ups by id. It can always be rebuilt."""
