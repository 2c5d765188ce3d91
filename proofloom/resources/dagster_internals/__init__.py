"""The only package that uses Dagster's private modules. Review it on each Dagster upgrade."""
