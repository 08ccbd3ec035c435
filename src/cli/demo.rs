//! `demo`: runs against the embedded server, or only serves it.

use std::time::Duration;

use clap::Args;

use super::views::ViewArgs;
use super::{EXIT_FAILED, console, own_program, run};
use crate::base::{UsageError, text};
use crate::check::Verdict;
use crate::config::args::RunArgs;
use crate::config::env::Env;
use crate::config::server::Server;
use crate::demo::faults::{self, Fault, HEALTHY};
use crate::demo::site::Site;
use crate::demo::{BEARERS, Demo, features, stdio, tools};

const WITH_FEATURES: Fault = HEALTHY.setup(features::offer);

#[derive(Args)]
pub(super) struct DemoArgs {
    /// Play this fault
    #[arg(long, value_name = "NAME")]
    fault: Option<String>,
    /// List the faults, each with the check that it makes fire
    #[arg(long, conflicts_with_all = ["fault", "serve"])]
    list_faults: bool,
    /// Only serve, until interrupted, and print the URL
    #[arg(long)]
    serve: bool,
    /// The loopback port to serve on [default: any free one]
    #[arg(long, requires = "serve")]
    port: Option<u16>,
    /// Use stdin and stdout in place of HTTP
    #[arg(long, conflicts_with_all = ["port", "latency"])]
    stdio: bool,
    /// Delay every answer
    #[arg(long, value_name = "MILLISECONDS")]
    latency: Option<u16>,
    /// Offer this many more tools
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    more_tools: u16,
    /// Offer no resource, prompt or widget
    #[arg(long, conflicts_with = "fault")]
    tools_only: bool,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    view: ViewArgs,
}

pub(super) async fn demo(args: DemoArgs, env: &Env) -> Result<u8, UsageError> {
    if args.list_faults {
        let lines: Vec<String> = faults::all().map(listing).collect();
        console::print_wrapped(&lines.join("\n"), env)?;
        return Ok(0);
    }
    if !args.serve {
        args.view.files(&args.run, env)?.check()?;
    }
    let fault = match &args.fault {
        Some(name) => fault_named(name)?,
        None if args.tools_only => &HEALTHY,
        None => &WITH_FEATURES,
    };
    let over_stdio = args.stdio || fault.habit.is_some();
    if over_stdio && args.serve {
        let site = Site::new(String::new(), fault);
        configure(&site, &args);
        return Ok(stdio::serve(&site, fault.habit).await.unwrap_or(EXIT_FAILED));
    }
    let demo = Demo::start(fault, args.port.unwrap_or(0), args.serve).await?;
    configure(&demo.site, &args);
    if args.serve {
        serve_until_interrupted(&demo).await?;
        return Ok(0);
    }
    let plan = if over_stdio { demo.plan_for(as_process(&args)?, args.run, env)? } else { demo.plan(args.run, env)? };
    run::run(plan, &args.view, env).await
}

fn fault_named(name: &str) -> Result<&'static Fault, UsageError> {
    if let Some(fault) = faults::all().find(|fault| fault.name == name) {
        return Ok(fault);
    }
    let hint = text::suggestion(name, faults::all().map(|fault| fault.name));
    Err(UsageError(format!("there is no fault `{name}`{hint}\n`mcp-smoke demo --list-faults` lists them")))
}

/// Applies `--latency` and `--more-tools`.
fn configure(site: &Site, args: &DemoArgs) {
    site.state().latency = Duration::from_millis(args.latency.unwrap_or(0).into());
    site.state().tools.extend((0..args.more_tools.into()).map(tools::filler));
}

async fn serve_until_interrupted(demo: &Demo) -> Result<(), UsageError> {
    // Whoever reads the URL may send a signal at once.
    let interrupted = console::interrupted();
    console::print(demo.url.as_str())?;
    console::say_whole(&BEARERS.map(|(scope, token)| format!("{}_BEARER={token}", scope.to_uppercase())).join(" "));
    if let Some(path) = &demo.ca_file {
        console::say_whole(&format!("--ca-cert {}", path.display()));
    }
    interrupted.await;
    Ok(())
}

/// This program again, as the server.
fn as_process(args: &DemoArgs) -> Result<Server, UsageError> {
    let mut words = ["mcp-smoke", "demo", "--serve", "--stdio"].map(str::to_owned).to_vec();
    if let Some(fault) = &args.fault {
        words.push(format!("--fault={fault}"));
    }
    if args.tools_only {
        words.push("--tools-only".to_owned());
    }
    if args.more_tools > 0 {
        words.push(format!("--more-tools={}", args.more_tools));
    }
    let mut server = Server::local_or_missing(&words, Default::default(), None)?;
    let program = own_program()?;
    if let Some(launch) = &mut server.command {
        launch.program = program;
    }
    Ok(server)
}

/// A fault's row in `--list-faults`.
fn listing(fault: &Fault) -> String {
    let verdict = match fault.verdict {
        Verdict::Fail => format!("fail: {}", fault.blames),
        Verdict::Warn => format!("warn: {}", fault.blames),
        _ => "incomplete".to_owned(),
    };
    format!("{:<30}{:<31}{verdict:<23}{}", fault.name, fault.fires, fault.about)
}
