"""Clusters of related intents, from which the tasks of EUIC streams draw their labels.

A label is `SET:INTENT`, since different data sets use the same names. The clusters are model-labelled, from
the intents' names; they are no part of the data sets.
"""

from collections.abc import Iterable

from clnlu_bench import Utterance


def _of(data_set: str, intents: str) -> list[str]:
    return [f"{data_set}:{intent}" for intent in intents.split()]


# Snips' 7 intents, Facebook's 12 and TOP's 7 largest.
TASK_DIALOG = {
    "weather-and-events": [
        *_of("snips", "GetWeather SearchScreeningEvent"),
        *_of("facebook", "weather/find weather/checkSunrise weather/checkSunset"),
        *_of("top", "GET_EVENT"),
    ],
    "navigation": _of(
        "top",
        """GET_INFO_TRAFFIC GET_ESTIMATED_DURATION GET_DIRECTIONS GET_DISTANCE GET_ESTIMATED_ARRIVAL
        GET_ESTIMATED_DEPARTURE""",
    ),
    "media-and-booking": _of("snips", "AddToPlaylist PlayMusic RateBook SearchCreativeWork BookRestaurant"),
    "alarms": _of(
        "facebook",
        """alarm/set_alarm alarm/cancel_alarm alarm/modify_alarm alarm/show_alarms alarm/snooze_alarm
        alarm/time_left_on_alarm""",
    ),
    "reminders": _of("facebook", "reminder/set_reminder reminder/cancel_reminder reminder/show_reminders"),
}

_BANKING = {
    "card-delivery": """card_arrival card_delivery_estimate order_physical_card getting_spare_card
        card_about_to_expire card_linking activate_my_card""",
    "cash": """pending_cash_withdrawal wrong_amount_of_cash_received declined_cash_withdrawal card_swallowed
        atm_support""",
    "declined-payments": """declined_card_payment reverted_card_payment? pending_card_payment card_not_working
        contactless_not_working Refund_not_showing_up request_refund""",
    "exchange": """exchange_rate card_payment_wrong_exchange_rate wrong_exchange_rate_for_cash_withdrawal
        exchange_charge exchange_via_app fiat_currency_support""",
    "fees": """top_up_by_bank_transfer_charge top_up_by_card_charge transfer_fee_charged
        card_payment_fee_charged cash_withdrawal_charge""",
    "funding": """transfer_into_account receiving_money supported_cards_and_currencies automatic_top_up
        top_up_limits top_up_by_cash_or_cheque""",
    "identity": """why_verify_identity unable_to_verify_identity verify_my_identity verify_source_of_funds
        verify_top_up""",
    "pins": "get_physical_card change_pin pin_blocked passcode_forgotten",
    "top-ups": """pending_top_up top_up_failed top_up_reverted topping_up_by_card
        balance_not_updated_after_cheque_or_cash_deposit""",
    "transfers": """pending_transfer transfer_timing transfer_not_received_by_recipient failed_transfer
        balance_not_updated_after_bank_transfer declined_transfer beneficiary_not_allowed""",
    "unknown-charges": """card_payment_not_recognised direct_debit_payment_not_recognised compromised_card
        cash_withdrawal_not_recognised extra_charge_on_statement transaction_charged_twice""",
    "virtual-cards": """getting_virtual_card get_disposable_virtual_card disposable_card_limits
        virtual_card_not_working""",
}
_CLINC = {
    "bills": "bill_due bill_balance pay_bill min_payment balance transactions spending_history",
    "cooking": """recipe ingredients_list ingredient_substitution calories nutrition_info cook_time
        meal_suggestion""",
    "credit": """credit_limit credit_limit_change credit_score improve_credit_score rewards_balance
        redeem_rewards""",
    "lists": """todo_list todo_list_update reminder reminder_update shopping_list shopping_list_update
        calendar calendar_update""",
    "names": "user_name change_user_name change_ai_name what_is_your_name who_made_you who_do_you_work_for",
    "reservations": """restaurant_reservation confirm_reservation cancel_reservation accept_reservations
        how_busy""",
    "time-off": "pto_request pto_request_status pto_balance pto_used next_holiday",
}
_HWU = {
    "agenda": "calendar_query calendar_set calendar_remove alarm_query alarm_set alarm_remove",
    "email": "email_query email_sendemail email_querycontact email_addcontact social_post social_query",
    "lights": """iot_hue_lightchange iot_hue_lightdim iot_hue_lightup iot_hue_lightoff iot_hue_lighton
        iot_wemo_on iot_wemo_off""",
    "music": "play_music music_likeness music_query music_settings play_radio play_audiobook play_podcasts",
    "questions": """general_quirky qa_factoid qa_definition news_query recommendation_events
        recommendation_locations""",
}
BANKING = {name: _of("banking", intents) for name, intents in _BANKING.items()}
# Intents that share their words and differ in one detail.
CONFUSABLE = {
    **BANKING,
    **{name: _of("clinc", intents) for name, intents in _CLINC.items()},
    **{name: _of("hwu", intents) for name, intents in _HWU.items()},
}

# HWU64 and MASSIVE share their origin, and begin an intent's name with one of the same 18 topics.
_ASSISTANT_TOPICS = {
    "planning": ("alarm", "calendar", "datetime", "lists"),
    "devices": ("iot", "audio"),
    "playback": ("music", "play"),
    "messages": ("email", "social"),
    "knowledge": ("qa", "news", "weather", "general"),
    "errands": ("takeaway", "cooking", "transport", "recommendation"),
}


def by_assistant_topic(data_set: str, utterances: Iterable[Utterance]) -> dict[str, list[str]]:
    labels = sorted({utterance.intent or "" for utterance in utterances})
    return {
        cluster: [label for topic in topics for label in labels if label.startswith(f"{data_set}:{topic}_")]
        for cluster, topics in _ASSISTANT_TOPICS.items()
    }
