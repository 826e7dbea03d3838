"""Agents work a board through two servers while faults are injected, and the history is checked."""
