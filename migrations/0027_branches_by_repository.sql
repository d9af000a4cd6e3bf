CREATE INDEX branch_states_by_repository ON branch_states (repository);
