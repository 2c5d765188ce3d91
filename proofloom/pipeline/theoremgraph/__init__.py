"""Import and export of TheoremGraph's released tables (`uw-math-ai/math-graph`)."""
