//! The command-line client and the operator's commands.
