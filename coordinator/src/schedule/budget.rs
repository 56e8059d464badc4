//! A run's cap on spending, handed out in grants.
//!
//! Invariant: when a grant is made, all that is spent or granted fits under the cap. A worker
//! sends a request only while it is under its grant, so only requests in flight can overshoot.

use skilltrial_domain::{Usd, unpriced_cost};

/// A lease holds one part in this many of an even share of what is left, so that none hoards.
const SHARE_PARTS: u64 = 4;

/// One lease's money, since it began.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct LeaseBudget {
    pub spent: Usd,
    pub granted: Usd,
}

impl LeaseBudget {
    /// Takes the spend in a late result. One that shows none may have lost its count.
    pub fn replace_estimate(&mut self, spent: Usd) {
        if spent > Usd(0) {
            self.spent = spent;
        }
    }

    fn unspent(self) -> Usd {
        self.granted - self.spent
    }
}

#[derive(Default)]
pub(super) struct Budget {
    pub cap: Option<Usd>,
    pub spent: Usd,
    /// Granted to live leases, and not yet reported as spent.
    promised: Usd,
    /// Granted to workers that fell silent, which may have spent it all.
    written_off: Usd,
    /// Tokens of models with no price, which count against the cap at a rate of their own.
    pub unpriced_tokens: u64,
}

impl Budget {
    pub fn new(cap: Option<Usd>, spent: Usd) -> Self {
        Self {
            cap,
            spent,
            ..Self::default()
        }
    }

    pub fn is_spent(&self) -> bool {
        self.left() == Some(Usd(0))
    }

    pub fn can_grant(&self) -> bool {
        self.left().is_none_or(|left| left > self.promised)
    }

    /// Takes a lease's running total.
    pub fn report(&mut self, lease_budget: &mut LeaseBudget, spent: Usd) {
        let more = spent - lease_budget.spent;
        self.promised = self.promised - more.min(lease_budget.unspent());
        self.spent += more;
        lease_budget.spent += more;
    }

    /// Replaces a lease's count of tokens that have no price.
    pub fn recount_unpriced(&mut self, before: u64, now: u64) {
        self.unpriced_tokens = self
            .unpriced_tokens
            .saturating_sub(before)
            .saturating_add(now);
    }

    /// Forgets a total that was partly an estimate, for the real one to be reported.
    pub fn forget(&mut self, lease_budget: &mut LeaseBudget) {
        self.promised += lease_budget.granted - lease_budget.unspent();
        self.spent = self.spent - lease_budget.spent;
        lease_budget.spent = Usd(0);
    }

    /// Tops up the grant of one of `running` leases.
    pub fn grant(&mut self, lease_budget: &mut LeaseBudget, running: usize) {
        let Some(left) = self.left() else { return };
        let share = Usd(left.0.div_ceil(SHARE_PARTS * running.max(1) as u64));
        let more = (share - lease_budget.unspent()).min(left - self.promised);
        lease_budget.granted = lease_budget.granted.max(lease_budget.spent) + more;
        self.promised += more;
    }

    /// Takes back what a lease has not spent, unless nobody knows how much that is.
    pub fn close(&mut self, lease_budget: LeaseBudget, is_accounted_for: bool) {
        self.promised = self.promised - lease_budget.unspent();
        if !is_accounted_for {
            self.written_off += lease_budget.unspent();
        }
    }

    /// Takes up a lease again, as it stood before a restart.
    pub fn reopen(&mut self, lease_budget: LeaseBudget) {
        self.spent += lease_budget.spent;
        self.promised += lease_budget.unspent();
    }

    /// Puts the real spend of a lease in the place of what was written off.
    pub fn recover(&mut self, lease_budget: &mut LeaseBudget, spent: Usd) {
        self.written_off = self.written_off - lease_budget.unspent();
        self.spent = self.spent - lease_budget.spent;
        lease_budget.replace_estimate(spent);
        self.spent += lease_budget.spent;
    }

    fn left(&self) -> Option<Usd> {
        let unpriced = unpriced_cost(self.unpriced_tokens);
        self.cap
            .map(|cap| cap - self.spent - self.written_off - unpriced)
    }
}
