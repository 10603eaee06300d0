"""What touches the world: control loop, drivers, simulators, recorder, daemon and commands."""
