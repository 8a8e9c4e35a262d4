"""What a story's sites mean to a prediction: which generate the text, and which say more."""

from citetopics.errors import CitetopicsError
from citetopics.inference.graph.expressions import COLUMN, DRAW, METADATA, PICKED, WHOLE, Expression
from citetopics.inference.graph.statements import Statement, Story

TERM_OF_PLATE = {
    "documents": "prior",
    "words": "text",
    "links": "links",
    "pairs": "links",
    "cited_words": "cited_text",
}


def further_sites(story: Story) -> set[str]:
    """Those that say more of a document than its text, or of an element than its value, as a word's
    timestamp does: any that observes something else, or is a factor on metadata, with the draws
    that only these read."""
    # As a matrix of counts that the story has built.
    is_text = "words" in story.whole | story.dense and "words" not in story.plates | story.generated
    further = {
        name
        for name, site in story.model.items()
        if site.plate == "documents" and site.observed
        if (
            story.matrices[name].plate != "words"
            if name in story.matrices
            else _says_more(site, is_text)
        )
    }
    for plate in story.plates - {"documents", "cited_words"}:
        sites = [site for site in story.model.values() if site.plate == plate]
        observed = [site for site in sites if site.observed]
        more = [site for site in observed if _says_more(site)]
        if all(site in more or site.is_factor for site in observed):
            continue  # Whatever the plate observes stands for its value.
        others = [site for site in story.model.values() if site not in sites or site in observed]
        needed = _ancestors([site for site in others if site not in more], story)
        feeding = _ancestors(more, story) - needed
        further |= {s.name for s in sites if s in more or (s.name in feeding and s.size)}
    return further


def _says_more(site: Statement, of_text: bool = False) -> bool:
    if site.is_factor:
        return bool(site.reads(METADATA))
    if of_text:
        return bool(site.value.reads(METADATA) or "links" in site.value.reads(WHOLE))
    return site.value.reads(COLUMN) != {"value"} or bool(site.value.reads(METADATA))


def further_plates(story: Story) -> set[str]:
    """Those beside the text whose values the story scores, by an observed site or a factor."""
    factors = (s for s in story.model.values() if s.is_factor and "value" in s.reads(COLUMN))
    scored = story.generated | {site.plate for site in factors if site.plate}
    return scored - {"documents", "words", "cited_words"}


def check_hidden(story: Story, plates: set[str], sites: set[str]) -> None:
    """Refuse to hide these from a story whose other sites would still read what they observe."""
    observed = (story.model[name].value.reads(METADATA) for name in sites)
    hidden = plates.union(*observed)
    for site in story.model.values():
        parts = site.inputs if site.scale is not None else (*site.inputs, site.weight)
        read = hidden & {name for part in parts for name in part.reads(METADATA, WHOLE)}
        is_shown = site.plate and site.plate not in plates and site.name not in sites
        if read and is_shown and site.plate != "cited_words":
            raise CitetopicsError(
                f"site {site.name!r} reads {min(read)!r}, which the model also generates, so "
                "nothing follows from the text alone: to take it as given, do not generate it"
            )


def _ancestors(sites: list[Statement], story: Story) -> set[str]:
    found: set[str] = set()
    while new := {name for site in sites for name in site.reads(DRAW)} - found:
        found, sites = found | new, [story.model[name] for name in new]
    return found


def terms_of(story: Story) -> dict[str, str]:
    """The part of the bound that each site counts towards. An observed site has its own, unless it
    is the first to generate its plate's values; a draw goes with the sites that it serves."""
    further, terms, first = further_sites(story), {}, dict[str, Statement]()
    for name, site in story.model.items():
        terms[name] = TERM_OF_PLATE.get(site.plate, site.plate) if site.plate else "shared"
        if not (site.plate and site.observed) or site.plate == "cited_words":
            continue
        if name in story.matrices:
            terms[name] = TERM_OF_PLATE[story.matrices[name].plate]
        elif name in further or (site.plate == "documents" and not site.is_factor):
            terms[name] = name
        elif not site.is_factor and first.setdefault(site.plate, site) is not site:
            terms[name] = name if site.scale is not None else terms[name]
    for name in (name for name in further if story.model[name].observed):
        served = _ancestors([story.model[name]], story) & further
        terms |= {draw: name for draw in served if terms[draw] not in further}
    return terms


def is_normalised(story: Story, plate: str) -> bool:
    """Whether the plate's values are sure to have a total probability of one."""
    if any(matrix.plate == plate for matrix in story.matrices.values()):
        return False
    further = further_sites(story)
    sites = [s for s in story.model.values() if s.plate == plate and s.name not in further]
    observed = [site for site in sites if site.observed]
    reads = any("value" in x.reads(COLUMN) for site in sites for x in site.inputs)
    return len(observed) == 1 and observed[0].value.leaf(COLUMN) == "value" and not reads


def proportions_of(story: Story) -> Expression | None:
    """The documents' topic proportions. They are never guessed: a model says so by the name
    "theta", and failing that they are what the words' topics are drawn from."""
    if "theta" in story.computed:
        if story.computed["theta"] not in story.proportions:
            raise CitetopicsError(
                'pyro.deterministic("theta", ...) must have a row of num_topics probabilities '
                "for each document"
            )
        return story.computed["theta"]
    if "theta" in story.model and story.model["theta"].value in story.proportions:
        return story.model["theta"].value
    sites = [site for site in story.latents if site.index and site.plate not in (None, "documents")]
    sites = [site for site in sites if site.plate == "words"] or sites
    found, rivals, chosen = set(), set(), choosing_sites(story)
    if chosen & {site.name for site in story.latents if site.plate == "words"}:
        sites = [site for site in sites if site.name in chosen]
    for site in sites:
        table = site.arguments["table"]
        drawn = table.leaf(DRAW)
        by_document = site.index[0].leaf(COLUMN) == "doc" and site.plate != "cited_words"
        if table in story.proportions and (by_document or (drawn and story.model[drawn].plate)):
            found.add(table.plain)
        elif site.name in chosen and any(story.model[x].plate for x in table.reads(DRAW)):
            rivals.add(site.size)
    # Of two sites that each have K values and go by the document, either could be the topic.
    return found.pop() if len(found) == 1 and next(iter(found)).shape[1] not in rivals else None


def choosing_sites(story: Story) -> set[str]:
    """The draws that the distribution of a word reads, or without words, that of anything seen."""
    observed = [site for site in story.model.values() if site.observed and not site.is_factor]
    terms = terms_of(story)
    text = [site for site in observed if terms[site.name] == "text"]
    return {name for site in text or observed for name in site.reads(DRAW, PICKED)}
