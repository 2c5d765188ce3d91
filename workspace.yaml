load_from:
  - python_module: proofloom.definitions
