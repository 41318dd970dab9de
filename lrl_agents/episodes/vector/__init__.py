"""Many episodes at once on the whole tree, for `lrl_envs.vector_env`."""
