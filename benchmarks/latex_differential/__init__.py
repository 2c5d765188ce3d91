"""A differential test of statement numbers against pdflatex."""
