"""The web page. Pages and formulas are rendered on the server, with no client-side library."""
