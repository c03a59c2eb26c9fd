//! Memory that concurrent pieces of work share, so that together they stay within one limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::Result;
use crate::meter::crowded;

/// A number of bytes, lent out as [`Claim`]s. Clones share it.
#[derive(Debug, Clone)]
pub struct Budget {
    limit: usize,
    claimed: Arc<AtomicUsize>,
}

impl Budget {
    /// A budget of which nothing is claimed.
    pub fn new(limit: usize) -> Self {
        Self { limit, claimed: Arc::default() }
    }

    /// How many bytes are claimed now.
    pub fn claimed(&self) -> usize {
        self.claimed.load(Ordering::Relaxed)
    }

    /// A claim to nothing yet.
    pub fn claim(&self) -> Claim {
        Claim { budget: self.clone(), bytes: AtomicUsize::new(0) }
    }
}

/// A share of a [`Budget`], which only grows, and is given back when dropped.
#[derive(Debug)]
pub struct Claim {
    budget: Budget,
    bytes: AtomicUsize,
}

impl Claim {
    /// Makes the claim at least `bytes`.
    ///
    /// # Errors
    /// [`Unavailable`](crate::ErrorKind::Unavailable), if the other claims leave too little. It never waits, so claims cannot deadlock.
    pub fn raise_to(&self, bytes: usize) -> Result<()> {
        let Budget { limit, claimed } = &self.budget;
        let more = bytes.saturating_sub(self.bytes.load(Ordering::Relaxed));
        let add = |claimed: usize| claimed.checked_add(more).filter(|total| total <= limit);
        claimed.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).map_err(|_| crowded(*limit))?;
        // Another thread may have raised this claim meanwhile, and paid for a part of `more`.
        let grown = bytes.saturating_sub(self.bytes.fetch_max(bytes, Ordering::Relaxed));
        claimed.fetch_sub(more - grown, Ordering::Relaxed);
        Ok(())
    }

    /// Another claim on the same budget, to `bytes`.
    pub(crate) fn beside(&self, bytes: usize) -> Result<Self> {
        let claim = self.budget.claim();
        claim.raise_to(bytes).map(|()| claim)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.budget.claimed.fetch_sub(*self.bytes.get_mut(), Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn claims_share_a_limit_and_give_it_back() {
        let budget = Budget::new(100);
        let (first, second) = (budget.claim(), budget.claim());
        [60, 70, 10].into_iter().try_for_each(|bytes| first.raise_to(bytes)).unwrap();
        assert_eq!(second.raise_to(31).unwrap_err().kind(), ErrorKind::Unavailable);
        assert_eq!(budget.claimed(), 70);
        drop(first);
        second.raise_to(100).unwrap();
        drop(second);
        assert_eq!(budget.claimed(), 0);
    }
}
