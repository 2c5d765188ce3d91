import Shapes.Basic

def main : IO Unit := pure ()

def start := main
