"""From a recipe to a table: methods, by noises, by SNRs."""
