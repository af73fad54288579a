"""The benchmark behind tools/bench. Only measuring needs torch; reporting does not."""
