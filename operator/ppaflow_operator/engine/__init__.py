"""What turns deliveries, sweeps and timers into runs. `engine.Engine.step` is the way in."""
