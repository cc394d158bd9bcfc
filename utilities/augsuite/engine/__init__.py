"""The step from jobs to rows. It knows no op and no kind of data.

In the main process `workers` hands out jobs and `ledger` adds up what comes back. In a worker, `bench` runs a job:
`examiner` reads its inputs or `sweeps` draws them, `oracles` says what is right, `trial` makes the call between
fences, `marking` checks the output, or `chance` if the op is random, and `contest` times it. On a Dask cluster,
`cluster` hands out the jobs, and `relay` passes them on to such a worker on each machine.
"""
