"""CTranslate2's models, in a folder or in one of Argos Translate's packages."""
