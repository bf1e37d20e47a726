//! Projects, tasks, artifacts and activity.
