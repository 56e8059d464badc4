//! The prices of models: the built-in ones, and those that the user gives.

use skilltrial_domain::{PriceTable, Problem};
use skilltrial_formats::read_prices;

use crate::request::{cache::config_folder, options::RunOptions};

/// The built-in prices, with the user's own laid over them.
pub(crate) fn prices(options: &RunOptions) -> Result<PriceTable, Problem> {
    let own = own_prices(options)?.0;
    let mut table = skilltrial_llm::list_prices();
    // The list price of `MODEL:us` says nothing of a model whose price the user has replaced.
    table.0.retain(|name, _| {
        name.split_once(':')
            .is_none_or(|(model, _)| !own.contains_key(model))
    });
    table.0.extend(own);
    Ok(table)
}

/// The user's configured prices, and then the run's.
pub(crate) fn own_prices(options: &RunOptions) -> Result<PriceTable, Problem> {
    let configured = config_folder()
        .map(|folder| folder.join("prices.yaml"))
        .filter(|path| path.exists());
    let mut table = PriceTable::default();
    for path in configured.iter().chain(&options.prices) {
        table.0.extend(read_prices(path)?.0);
    }
    Ok(table)
}
