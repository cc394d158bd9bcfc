"""Turns jobs into rows. It knows no op and no kind of data.

In the main process `workers` hands out jobs and `aggregate` adds up what comes back. In a worker, `run_job` takes a
job through `inputs`, `expected`, `check` and `benchmark`, in that order.
"""
