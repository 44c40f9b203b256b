//! `job/missing-idempotency-key`

use anyhow::Result;
use reticent_domain::finding::Severity;
use tree_sitter::Node;

use super::BackgroundJobs;
use crate::contains_any;
use crate::introduced::Fault;
use crate::script::{CallSite, Modules, Script, inner, parameters};

pub const RULE: &str = "job/missing-idempotency-key";
/// Stripe's calls that move money anew each time.
const STRIPE_CALLS: &[&str] = &[
    "paymentIntents.create",
    "charges.create",
    "transfers.create",
    "transfers.createReversal",
    "payouts.create",
    "refunds.create",
    "topups.create",
    "subscriptions.create",
    "invoiceItems.create",
];

pub fn fault(script: &Script, call: &CallSite<'_>, modules: &Modules<'_>) -> Result<Option<Fault>> {
    let own = &modules.settings().packs.job.payment_calls;
    let through = if is_payment(call, own) {
        if may_have_a_key(script, call, own) {
            return Ok(None);
        }
        String::new()
    } else {
        let Some(payment) = payment_inside(script, call, modules)? else { return Ok(None) };
        format!(" ({payment})")
    };
    Ok(Some(Fault::new(RULE, Severity::High, call.callee.byte_range(), call.path()).saying(
        "A rerun of this job can move the money twice",
        format!(
            "`{}`{through} is called without an idempotency key. If the job is retried or \
             delivered twice after this call has succeeded, the provider carries it out again. Pass a \
             key made from the record that is being paid, such as its id.",
            call.path()
        ),
    )))
}

fn is_payment(call: &CallSite<'_>, own: &[String]) -> bool {
    call.is_any(own)
        || (call.is_any(STRIPE_CALLS)
            && call.names.iter().any(|name| name.to_lowercase().contains("stripe")))
}

/// Whether the key is there, or could be inside a value that is made elsewhere.
fn may_have_a_key(script: &Script, call: &CallSite<'_>, own: &[String]) -> bool {
    // Stripe takes it in the options that follow the parameters.
    let skipped =
        if call.is_any(own) { 0 } else { 1 + usize::from(call.name() == "createReversal") };
    script.mentions(call.node, "idempoten")
        || call.arguments.iter().skip(skipped).any(|argument| is_opaque(script, *argument))
}

fn is_opaque(script: &Script, argument: Node<'_>) -> bool {
    match script.entries(argument) {
        Some(entries) => entries.iter().any(|(key, _)| *key == "..."),
        None => !matches!(inner(argument).kind(), "string" | "number"),
    }
}

/// Names the payment that an imported helper makes, if this call leaves it without a key.
fn payment_inside(
    script: &Script,
    call: &CallSite<'_>,
    modules: &Modules<'_>,
) -> Result<Option<String>> {
    let Some(name) = call.bare_name().filter(|_| !script.mentions(call.node, "idempoten")) else {
        return Ok(None);
    };
    // A helper among the jobs is reported in its own file.
    let Some(helper) = modules
        .imported(script, name)?
        .filter(|helper| !modules.context.packs.covers(&BackgroundJobs, &helper.script.path))
    else {
        return Ok(None);
    };
    let own = &modules.settings().packs.job.payment_calls;
    let wants_a_key = parameters(helper.node())
        .iter()
        .any(|parameter| helper.script.mentions(*parameter, "idempoten"));
    let gets_none =
        wants_a_key && call.arguments.len() == 1 && !is_opaque(script, call.arguments[0]);
    let has_fallback = |payment: &CallSite<'_>| {
        payment
            .arguments
            .last()
            .is_some_and(|options| contains_any(helper.script.code(*options), &["??", "||"]))
    };
    let mut payments =
        helper.script.calls(helper.node()).filter(|payment| is_payment(payment, own));
    let bare = payments.find(|payment| {
        !may_have_a_key(&helper.script, payment, own) || (gets_none && !has_fallback(payment))
    });
    Ok(bare.map(|payment| format!("which calls `{}` in `{}`", payment.path(), helper.script.path)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::Fixture;

    fn job(code: &str) -> Fixture {
        Fixture::default().writes("app/jobs/pay.ts", code)
    }

    #[test]
    fn a_payment_without_a_key_is_reported() {
        let calls = [
            "stripe.transfers.create({ amount, ...rest })",
            "getStripe().charges.create(params, { stripeAccount })",
        ];
        for call in calls {
            assert_eq!(job(call).lines(RULE), [1], "{call}");
        }
        assert_eq!(
            job("paypal.send({ amount })")
                .with_settings("packs.job.payment_calls = ['paypal.send']")
                .lines(RULE),
            [1]
        );
    }

    #[test]
    fn a_key_that_is_or_may_be_there_and_calls_that_pay_nothing_are_not() {
        let calls = [
            "stripe.transfers.create({ amount }, { idempotencyKey: id })",
            "stripe.transfers.create({ amount }, options)",
            "stripe.transfers.create({ amount }, { ...options })",
            "stripe.transfers.list({})",
            "prisma.payouts.create({ data })",
        ];
        for call in calls {
            assert_eq!(job(call).lines(RULE), [0; 0], "{call}");
        }
    }

    #[test]
    fn a_helper_in_another_file_is_looked_into() {
        let with = |helper: &str, arguments: &str| {
            job(&format!("import {{ charge }} from '../../lib/pay';\ncharge({arguments});"))
                .beside("lib/pay.ts", helper)
                .lines(RULE)
        };
        let takes_one = "export const charge = ({ amount, idempotencyKey }) => stripe.charges.create({ amount }, { idempotencyKey });";
        assert_eq!(
            with("export function charge(amount) { stripe.charges.create({ amount }); }", "total"),
            [2]
        );
        assert_eq!(
            with(
                "export function charge(bill) { stripe.charges.create(bill, { idempotencyKey: bill.id }); }",
                "bill"
            ),
            [0; 0]
        );
        assert_eq!(with(takes_one, "{ amount }"), [2]);
        assert_eq!(with(takes_one, "{ amount, idempotencyKey: id }"), [0; 0]);
    }
}
