"""Runs one plan under many schedules of faults, and audits each run."""
