//! Reliability over k attempts at one task, estimated without bias from more trials than k.

/// pass^k: the chance that `k` attempts all pass, C(passes, k) ÷ C(trials, k).
///
/// `None` unless `1 <= k <= trials` and `passes <= trials`.
pub fn pass_hat_k(passes: u32, trials: u32, k: u32) -> Option<f64> {
    if k == 0 || k > trials || passes > trials {
        return None;
    }
    if passes < k {
        return Some(0.0);
    }
    // A product of ratios, because the binomial coefficients themselves overflow.
    Some(
        (0..k)
            .map(|drawn| f64::from(passes - drawn) / f64::from(trials - drawn))
            .product(),
    )
}

/// pass@k: the chance that at least one of `k` attempts passes.
///
/// `None` unless `1 <= k <= trials` and `passes <= trials`.
pub fn pass_at_k(passes: u32, trials: u32, k: u32) -> Option<f64> {
    let failures = trials.checked_sub(passes)?;
    Some(1.0 - pass_hat_k(failures, trials, k)?)
}
