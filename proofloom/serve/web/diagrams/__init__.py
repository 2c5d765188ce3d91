"""Commutative diagrams in `tikz-cd` and `\\xymatrix` notation, drawn as SVG and MathML."""
