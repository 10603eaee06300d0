"""Autopilots' logs: PX4 ULog, ArduPilot DataFlash and MAVLink telemetry."""
