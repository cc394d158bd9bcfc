"""How calls are timed and compared. The clocks themselves belong to the back ends."""
