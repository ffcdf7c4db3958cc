"""--task generation: a language model continues prompts, token by token."""
