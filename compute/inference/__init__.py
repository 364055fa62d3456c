"""Tests, estimates and intervals on any count distribution."""
