"""Translation memories: exact and near matches, and their way back into markup."""
