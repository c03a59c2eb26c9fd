//! Fetches ahead for one scan of a file on S3, where a request takes as long as some megabytes do.
//!
//! The pages that hold the scan's ids and times are cut into *windows*. The first read in a window fetches all of it, for
//! all the scan's columns at once. A window is fetched once, so a cache that is too small costs requests, but no more bytes.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use ticklake_core::Result;

use super::column::fetch;
use super::read::Contents;

/// About a million rows, and so a few megabytes of each column.
const WINDOW_PAGES: usize = 128;

pub(super) struct Windows {
    /// Ascending.
    pages: Vec<usize>,
    columns: Vec<usize>,
    /// For each window, the columns that have been fetched.
    fetched: Vec<Mutex<Vec<usize>>>,
}

impl Windows {
    pub(super) fn new(mut pages: Vec<usize>, columns: Vec<usize>) -> Self {
        pages.dedup();
        Self { fetched: pages.chunks(WINDOW_PAGES).map(|_| Mutex::default()).collect(), pages, columns }
    }

    /// Fetches the windows that some pages of a column lie in. With `others`, those of the scan's other columns too.
    pub(super) fn fetch(&self, file: &Contents, column: usize, others: bool, pages: &Range<usize>) -> Result<()> {
        let [start, end] = [pages.start, pages.end].map(|edge| self.pages.partition_point(|page| *page < edge));
        for window in (start / WINDOW_PAGES..end.div_ceil(WINDOW_PAGES)).filter(|_| start < end) {
            // Held while fetching, so that other threads wait for these bytes and do not ask for them again.
            let mut fetched = self.fetched[window].lock().unwrap_or_else(PoisonError::into_inner);
            let mut wanted = Vec::new();
            for &place in [column].iter().chain(self.columns.iter().filter(|_| others)) {
                if !fetched.contains(&place) {
                    fetched.push(place);
                    let (column, pages) = (file.column(place)?, self.pages.iter().skip(window * WINDOW_PAGES));
                    let pages = pages.take(WINDOW_PAGES).copied();
                    let mut dictionaries: Vec<_> =
                        pages.clone().filter_map(|page| column.dictionary_of(page)).collect();
                    dictionaries.dedup();
                    wanted.extend(pages.chain(dictionaries).map(|page| (column, page)));
                }
            }
            fetch(&file.source, &wanted)?;
        }
        Ok(())
    }
}
