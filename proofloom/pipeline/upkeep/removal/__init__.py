"""Plans what `proofloom remove` deletes. Planning does not modify storage."""
