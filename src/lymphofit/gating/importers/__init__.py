"""Import of FlowJo workspaces and Gating-ML, which FlowKit parses."""
