"""The routes. Each requires an authenticated user, static files included."""

from collections.abc import Callable
from datetime import date
from typing import Annotated, Any
from urllib.parse import urlencode

import fastapi
from airflow.api_fastapi.core_api.security import get_user
from fastapi import Depends, FastAPI, Form, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from scorewatch.airflow.names import COMMITTEE_DAG_ID, get_broken_dag_id, parse_model_name
from scorewatch.airflow.pages import responses
from scorewatch.airflow.pages.access import AccessDeniedError, BrokenModelError, Visitor, VisitorDep
from scorewatch.airflow.pages.dag_state import describe_blocked_run, get_inactive_dag_states
from scorewatch.airflow.pages.responses import build_html_response, get_airflow_root
from scorewatch.common.errors import ScorewatchError, ServiceError, UsageError
from scorewatch.common.periods import Period
from scorewatch.config.model import Model
from scorewatch.queries.review import review
from scorewatch.reports import PAGES_PATH
from scorewatch.reports.blocks import Option
from scorewatch.reports.committee.files import WRITERS, committee_file_name
from scorewatch.reports.committee.standing import review_all
from scorewatch.reports.kind_views import MONTH_END_PAGE
from scorewatch.reports.pack import FORMATS, file_name
from scorewatch.reports.pages import drift, fairness_page, month_end_page, performance_page, records
from scorewatch.reports.pages.page import NotFoundError, Page, PageQuery, Visit
from scorewatch.reports.pages.portfolio import Portfolio, PortfolioQuery
from scorewatch.reports.scope import page_url
from scorewatch.schemas.alert import Acknowledgement
from scorewatch.schemas.signature import Signature
from scorewatch.store.alerts import MAX_NOTE_LENGTH, StaleIncidentError, acknowledge_incidents

app = FastAPI(dependencies=[Depends(get_user)], openapi_url=None)

QueryDep = Annotated[PageQuery, fastapi.Query()]
FilterDep = Annotated[PortfolioQuery, fastapi.Query()]
Field = Annotated[str, Form()]
PAGES: dict[str, Callable[[Visit], Page]] = {
    "": drift.overview,
    "feature": drift.feature,
    MONTH_END_PAGE: month_end_page.month_ends,
    "performance": performance_page.performance,
    "fairness": fairness_page.fairness,
    "alerts": records.alert_list,
    "setup": records.limits_and_packs,
}


@app.get("/")
def show_portfolio(visitor: VisitorDep, query: FilterDep) -> Response:
    models = visitor.inventory()
    dag_states = get_inactive_dag_states(model.name for model in models)
    portfolio = Portfolio(models, get_airflow_root(visitor.request), query, dag_states)
    if query.csv:
        return responses.build_csv_response(portfolio.table(), "models")
    return build_html_response(visitor.request, "portfolio.html", all=portfolio)


@app.get("/committee.{suffix}")
def download_committee_pack(visitor: VisitorDep, suffix: str, query: FilterDep) -> Response:
    """Download the committee pack of the models that All models lists under the same filters."""
    models = Portfolio(visitor.inventory(), query=query).shown
    if suffix not in WRITERS or not models:
        raise NotFoundError("A pack is a .html or an .xlsx file, of at least one model.")
    committee_review = review_all(models, Period.parse(query.period) if query.period else None)
    name = committee_file_name(committee_review, suffix)
    return responses.build_download_response(
        WRITERS[suffix](committee_review), name, FORMATS[suffix].media_type
    )


@app.get("/static/{name}")
def serve_static_file(name: str) -> Response:
    if name not in responses.STATIC:
        raise NotFoundError("There is no such file.")
    return responses.build_static_response(name)


@app.get("/dags/{dag_id}")
def redirect_dag_tab(visitor: VisitorDep, dag_id: str) -> Response:
    """Redirect to the page that the DAG `dag_id` is about."""
    if dag_id == COMMITTEE_DAG_ID:
        return RedirectResponse(f"{get_airflow_root(visitor.request)}{PAGES_PATH}/")
    if name := parse_model_name(dag_id):
        model, _ = visitor.model(name)
        return RedirectResponse(page_url(get_airflow_root(visitor.request), model.name))
    for file, error in visitor.readable()[1].items():
        if get_broken_dag_id(file.name) == dag_id:
            raise BrokenModelError(error)
    text = "This DAG does not monitor a model."
    return build_html_response(visitor.request, "message.html", title="Nothing to show", text=text)


@app.get("/models/{name}/pack.{suffix}")
def download_model_pack(
    visitor: VisitorDep, name: str, suffix: str, period: str | None = None
) -> Response:
    model, _ = visitor.model(name)
    if suffix not in FORMATS:
        raise NotFoundError("A pack is a .html or an .xlsx file.")
    model_review, (write, media_type) = (
        review(model, Period.parse(period) if period else None),
        FORMATS[suffix],
    )
    return responses.build_download_response(
        write(model_review), file_name(model_review, suffix), media_type
    )


@app.get("/models/{name}")
def show_overview(visitor: VisitorDep, name: str, query: QueryDep) -> Response:
    return show_model_page(visitor, name, "", query)


@app.get("/models/{name}/{path}")
def show_model_page(visitor: VisitorDep, name: str, path: str, query: QueryDep) -> Response:
    visit = _build_visit(visitor, name, path, query)
    if path not in PAGES:
        raise NotFoundError("There is no such page.")
    return _render_page(visitor, visit, PAGES[path](visit), "model.html")


@app.get("/models/{name}/alerts/{alert_id}")
def show_alert(visitor: VisitorDep, name: str, alert_id: int, query: QueryDep) -> Response:
    return _render_alert_page(
        visitor, _build_visit(visitor, name, f"alerts/{alert_id}", query), alert_id
    )


@app.post("/models/{name}/alerts/{alert_id}")
def acknowledge_alert(
    visitor: VisitorDep,
    name: str,
    alert_id: int,
    token: Field = "",
    note: Field = "",
    until: Field = "",
    edition: Field = "",
) -> Response:
    visit = _build_visit(visitor, name, f"alerts/{alert_id}", PageQuery())
    visitor.verify_csrf_token(visit.model, token)
    try:
        note = note.replace("\r\n", "\n")
        by, signature = visitor.user.get_name(), Signature.from_airflow()
        acknowledgement = Acknowledgement(
            by=by, note=note, until=_parse_expiry_date(visit.model, until), signature=signature
        )
        acknowledge_incidents(
            [history.version for history in visit.versions],
            [alert_id],
            acknowledgement,
            edition or None,
        )
    except UsageError as error:
        status, message = 400, f"Nothing was recorded. {error}"
        if isinstance(error, StaleIncidentError):
            status, message = (
                409,
                f"{message} Read it as it now stands, and submit again if you must.",
            )
        form_values = {"note": note, "until": until, "error": message}
        return _render_alert_page(visitor, visit, alert_id, status_code=status, **form_values)
    return RedirectResponse(visit.here(), 303)


def _parse_expiry_date(model: Model, text: str) -> date | None:
    try:
        until = date.fromisoformat(text) if text else None
    except ValueError:
        raise UsageError("Write the date like 2026-03-31.") from None
    if until and until < model.today():
        raise UsageError(f"{until} has passed.")
    return until


def _build_visit(visitor: Visitor, name: str, path: str, query: PageQuery) -> Visit:
    model, file_error = visitor.model(name)
    return Visit(model, get_airflow_root(visitor.request), path, query, file_error)


def _render_alert_page(
    visitor: Visitor, visit: Visit, alert_id: int, **form_values: Any
) -> Response:
    page = records.one_alert(visit, alert_id)
    form = {"note": "", "until": "", "error": "", "max_note": MAX_NOTE_LENGTH} | form_values
    user_values = {
        "user": visitor.user.get_name(),
        "token": visitor.compute_csrf_token(visit.model),
    }
    return _render_page(visitor, visit, page, "alert.html", **form, **user_values)


def _render_page(
    visitor: Visitor, visit: Visit, page: Page, template: str, **values: Any
) -> Response:
    if visit.query.csv is None:
        values |= {"visit": visit, "page": page, "holdup": describe_blocked_run(visit.model)}
        return build_html_response(visitor.request, template, **values)
    return responses.build_csv_response(*visit.download(page))


@app.exception_handler(HTTPException)
def handle_http_error(request: Request, error: HTTPException) -> Response:
    # Airflow answers 403 to a token that it signed before a restart, or has revoked.
    if error.status_code not in (401, 403):
        return _render_error(request, error.status_code, error.detail)
    return_query = urlencode({"next": f"{request.url.path}?{request.url.query}".removesuffix("?")})
    login_url = f"{get_airflow_root(request)}/api/v2/auth/login?{return_query}"
    if request.method == "GET" and "text/html" in request.headers.get("accept", ""):
        return RedirectResponse(login_url, 303)
    text = "Your sign-in has ended, so nothing was shown or recorded."
    return _render_error(request, error.status_code, text, link=Option("Sign in", login_url))


@app.exception_handler(BrokenModelError)
def handle_broken_model(request: Request, error: BrokenModelError) -> Response:
    title = "This model is not being monitored"
    return build_html_response(
        request, "message.html", title=title, text=str(error), state="broken"
    )


@app.exception_handler(ScorewatchError)
def handle_scorewatch_error(request: Request, error: ScorewatchError) -> Response:
    statuses = {UsageError: 400, AccessDeniedError: 403, ServiceError: 503}
    return _render_error(request, statuses.get(type(error), 404), str(error))


@app.exception_handler(RequestValidationError)
def handle_validation_error(request: Request, error: RequestValidationError) -> Response:
    messages = [f"{details['loc'][-1]}: {details['msg']}." for details in error.errors()]
    return _render_error(request, 400, "\n".join(messages))


def _render_error(request: Request, status_code: int, text: str, **values: Any) -> Response:
    titles = {400: "That address is not valid", 404: "Not found", 503: "The results cannot be read"}
    return build_html_response(
        request,
        "message.html",
        status_code,
        title=titles.get(status_code, "Not allowed"),
        text=text,
        **values,
    )
