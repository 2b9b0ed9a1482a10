"""These modules have a language model label texts, through OpenAI's chat protocol."""
