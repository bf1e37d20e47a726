//! Every test that goes through HTTP, against the real store and the real components.

mod harness;

mod api;
mod attention;
mod authoring;
mod cli;
mod cluster;
mod contract;
mod extras;
mod fuzz;
mod guard;
mod layers;
mod operating;
mod outbox;
mod plugins;
mod search;
mod stored;
mod web;
mod work;
