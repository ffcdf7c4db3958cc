"""Measuring on a Slurm cluster: submitting the jobs, and what each job does on its node."""
