"""What an agent learns from its refusals: constraints, recall, and the plan. All of it is pure."""
