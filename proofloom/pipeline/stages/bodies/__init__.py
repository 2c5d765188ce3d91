"""Stage bodies: the only code that receives the stage context."""
