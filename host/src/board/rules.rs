//! The product's rules. Each file adds methods to `Board`, which take the permit that admission gave.

pub(super) mod credentials;
pub(super) mod directory;
pub(super) mod feeds;
pub(super) mod mail;
pub(super) mod moderation;
pub(super) mod notifications;
pub(super) mod overview;
pub(super) mod posting;
pub(super) mod profile;
pub(super) mod purge;
pub(super) mod reading;
pub(super) mod records;
pub(super) mod registration;
