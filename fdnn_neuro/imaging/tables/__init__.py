"""From a user's table and folder to a cohort; ``loading`` runs the steps in the other modules."""
