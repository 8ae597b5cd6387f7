"""The one owner of state: change, load, render, build, apply. It emits typed events."""
