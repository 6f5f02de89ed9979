"""The thesis's problem: its rules, risks, a quarter, a lifetime and the trace. It makes a tree from the inputs."""
