"""The step from jobs to rows. It knows no op and no kind of data.

In the main process `workers` hands out jobs and `ledger` adds up what comes back. In a worker, `bench` runs a job:
`questions` reads its inputs, `oracles` says what is right, `trial` makes the call and checks it.
"""
