"""Lean proof repair, and one dependency graph of formal and informal mathematics."""

import os

# OpenMP reads this when torch, faiss or LightGBM loads it. Its default, to spin at each barrier,
# makes them many times slower while Lean workers or other runs use the cores.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
