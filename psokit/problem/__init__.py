"""What is optimised: variables, constraints, and how functions are called."""
