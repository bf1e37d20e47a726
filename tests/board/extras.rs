//! The bundled plugins that are off by default.
