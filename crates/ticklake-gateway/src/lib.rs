//! One exact answer from ticks that lie in several places.
//!
//! ```text
//!                      .--> fragment --> site --.
//! Plan --> Division ---+--> fragment --> site --+--> feed --> the rest of the plan, on the engine here
//!                      '--> fragment --> site --'
//! ```
//!
//! A *fragment* is an ordinary plan, and a [`Site`] is whatever runs one: a gateway's own tables, another server, a SQL
//! database or a cluster's workers. [`Division`] only rewrites plans, so nothing is computed in two ways.
//!
//! - `split` decides what each site is asked: whole results, aggregates' states, or filtered ticks.
//! - `feed` asks them in parallel, and puts their rows in order.
//! - `routes` knows which back end answers for a table and date, and `cluster` cuts shared storage into tasks.
//! - `wire`, `client` and `pins` are the protocol between servers.

mod client;
mod cluster;
mod division;
mod feed;
mod layout;
mod pins;
mod routes;
mod site;
mod split;
mod survey;
mod tick_source;
pub mod wire;

pub use client::Server;
pub use cluster::Cluster;
pub use division::{Division, Explanation};
pub use layout::Layout;
pub use pins::Pins;
pub use routes::Routes;
pub use site::{Backend, DateHeld, Fragment, Site, Trail};
pub use survey::Survey;
pub use tick_source::{Selection, TickSource, site_of};
